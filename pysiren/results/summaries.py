"""What a fit found, and whether to trust it."""

import json
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import stats

from pysiren.basics.errors import PysirenError, listing, printable
from pysiren.catalogs.checks import accepted_lines
from pysiren.inference.diagnostics import khat_text
from pysiren.physics.cosmology import SHAPE_PARAMETERS, expansion_rate
from pysiren.results.hosts import galaxies_alone, host_table
from pysiren.results.posteriors import Posterior

# The smooth guard has fallen to 0.95 here; the others are a quarter of the way from cutting.
TOUCHED = 0.75
GUARD_MATTERS = 0.1
_EVENTS_SHOWN = 5
_QUOTED_REDSHIFTS = (0.5, 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Tables about one fit. Printing it shows them all."""

    heading: list[str]
    parameters: pd.DataFrame
    hubble: pd.DataFrame  # each free H0: what it has learned, and its Monte-Carlo errors
    tensions: pd.DataFrame  # each pair of free H0s
    galaxies: pd.DataFrame  # what they add: for all events, and then for each
    trust: pd.Series
    events: pd.DataFrame  # fewest effective samples first

    def __str__(self) -> str:
        shown = {
            "Hubble constant (km/s/Mpc); the errors come from the finite samples": self.hubble,
            "Tension between the Hubble constants": self.tensions,
            "What the galaxies add": self.galaxies.head(1 + _EVENTS_SHOWN),
            "Parameters": self.parameters,
            "Trust": self.trust,
            "Events with the fewest effective samples": self.events[["neff"]].head(_EVENTS_SHOWN),
            "Averages for each event": self.events.drop(columns="neff").sort_index(),
        }
        tables = [
            f"{title}\n{table.to_string(float_format=rounded, na_rep='')}"
            for title, table in shown.items()
            if not table.empty
        ]
        return printable("\n\n".join(["\n".join(self.heading), *tables]))

    __repr__ = __str__


def summarise(fit: Posterior, probability: float, hdi: bool) -> Summary:
    draws, truths = quantities(fit)
    parameters = pd.DataFrame({n: interval(x, probability, hdi) for n, x in draws.items()}).T
    mixing = fit.tree["diagnostics"].to_dataset()[["r_hat", "ess_bulk", "ess_tail"]].to_dataframe()
    parameters = parameters.join(mixing.assign(r_hat=mixing["r_hat"].map("{:.3f}".format)))
    if truths:
        parameters["truth"] = pd.Series(truths)

    hubble = fit.model.free_hubble
    heading = _heading(fit, probability, hdi)
    for name in hubble:
        heading.append(f"{name} = {quoted(interval(draws[name], probability, hdi))} km/s/Mpc")
    for name, alone in (fit.sirens_alone() | galaxies_alone(fit)).items():
        heading.append(f"{name} alone: {quoted(interval(alone, probability, hdi))}")
    return Summary(
        heading=heading,
        parameters=parameters,
        hubble=pd.DataFrame({name: _hubble_row(fit, name, probability) for name in hubble}).T,
        tensions=pd.DataFrame(
            {
                f"{a} − {b}": _tension(draws[a] - draws[b], probability)
                for a, b in combinations(hubble, 2)
            }
        ).T,
        galaxies=host_table(fit) if fit.model.galaxies else pd.DataFrame(),
        trust=_trust(fit),
        events=fit.tree["events"].to_dataset().to_dataframe().rename_axis(None).sort_values("neff"),
    )


def concerns(fit: Posterior) -> list[str]:
    """What to bear in mind even if the fit has converged."""
    found = accepted_lines(fit.catalog) + json.loads(fit.tree.attrs["notes"])
    if excluded := fit.catalog.record.excluded:
        found.append(f"Left out by name, and not counted in R0: {listing(excluded)}.")
    if caveat := fit.catalog.record.caveat:
        found.append(caveat)
    if (share := touched(fit)) > GUARD_MATTERS:
        found.append(
            f"The guard touches {share:.0%} of the posterior, and so shapes it. Use more samples "
            "and injections, or see how the result moves with the guard's threshold."
        )
    return found


def touched(fit: Posterior) -> float:
    """The share of the posterior that the guard acts on."""
    return float(np.mean(fit.statistic("guard_load") > TOUCHED))


def quantities(fit: Posterior) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """The draws of everything that is reported, and the true values of a simulated catalog."""
    draws, truths = {name: fit.draws(name).ravel() for name in fit.names}, fit.truths
    if any(name in fit.model.free for name in SHAPE_PARAMETERS):
        rates = fit.hubble_parameter(list(_QUOTED_REDSHIFTS))
        for z in _QUOTED_REDSHIFTS:
            draws[f"H(z={z:g})"] = rates.sel(z=z).values.ravel()
            if truths.keys() >= {"H0", *SHAPE_PARAMETERS}:
                rate = expansion_rate(z, *(truths[name] for name in SHAPE_PARAMETERS))
                truths[f"H(z={z:g})"] = truths["H0"] * float(rate)
    return draws, truths


def interval(draws: np.ndarray, probability: float, hdi: bool = False) -> dict[str, float]:
    """The median and central interval, or the mode and the narrowest interval."""
    quantiles = central(probability)
    if not hdi:
        low, median, high = np.quantile(draws, quantiles)
        return {"median": median, "low": low, "high": high}
    low, high = array_stats.hdi(draws, probability)
    if low == high:
        return {"mode": low, "low": low, "high": high}
    grid, density, _ = array_stats.kde(draws)
    return {"mode": grid[np.argmax(density)], "low": low, "high": high}


def central(probability: float) -> np.ndarray:
    """The shares of a posterior below a central interval, its median and its top."""
    if not 0.01 <= probability <= 0.99:
        raise PysirenError(
            f"An interval holds from 0.01 to 0.99 of the posterior, not {probability}."
        )
    return 0.5 + np.array([-0.5, 0, 0.5]) * probability


def _heading(fit: Posterior, probability: float, hdi: bool) -> list[str]:
    model, attrs = fit.model, fit.tree.attrs
    sirens = "".join(f" + {siren.name}" for siren in model.bright_sirens)
    sirens += " with galaxies" if model.galaxies else ""
    state = "Converged." if fit.converged else "NOT CONVERGED: do not quote these numbers."
    kind = "Modes and narrowest" if hdi else "Medians and central"
    return [
        f"{model.name} on {fit.tree['events'].sizes['event']} events{sirens}, seed {attrs['seed']}."
        f" {state}",
        *(f"- {line}" for line in fit.problems + concerns(fit)),
        f"{kind} {100 * probability:g}% intervals.",
    ]


def _hubble_row(fit: Posterior, name: str, probability: float) -> dict[str, float]:
    draws, prior = fit.draws(name).ravel(), fit.prior(name)
    quantiles = central(probability)
    values = np.quantile(draws, quantiles)
    errors = fit.tree["quantile_errors"][name].interp(probability=quantiles.clip(0.005, 0.995))
    row: dict[str, float] = {}
    for label, value, error in zip(("low", "median", "high"), values, errors.values, strict=True):
        row |= {label: value, f"±{label}": error}
    # Information is measured on the prior's own quantiles, where the prior is flat.
    counts, edges = np.histogram(prior.cdf(draws), bins=20)
    learned = np.log(len(counts) / np.ptp(edges)) - stats.entropy(counts)
    # Noise in the counts passes for information (Miller 1955).
    learned -= (len(counts) - 1) / (2 * fit.tree["diagnostics"]["ess_bulk"].loc[name].item())
    return row | {
        "width/prior": np.ptp(values) / np.ptp(prior.ppf(quantiles)),
        "bits learned": max(learned, 0) / np.log(2),
    }


def _tension(difference: np.ndarray, probability: float) -> dict[str, float]:
    """Twice the posterior probability that the difference has its less likely sign."""
    p = 2 * max(min(int(np.sum(difference > 0)), int(np.sum(difference < 0))), 1) / len(difference)
    return interval(difference, probability) | {"p": p, "sigma": stats.norm.isf(p / 2)}


def _trust(fit: Posterior) -> pd.Series:
    judged, final = fit.tree["diagnostics"], fit.tree["sample_stats"]
    variance = np.quantile(final["variance"], [0.5, 0.95])
    jumped = fit.tree["raw_sample_stats"].get("jumped")
    jumps = {} if jumped is None else {"draws that follow a jump": f"{jumped.mean():.0%}"}
    return pd.Series(
        {
            "largest R-hat, before and after weighting": (
                f"{judged['r_hat_raw'].max():.3f}, {judged['r_hat'].max():.3f}"
            ),
            "Pareto k-hat": khat_text(float(judged["khat"])),
            "efficiency of the weights": f"{judged['efficiency']:.0%}",
            "divergent transitions": f"{judged['divergent']:.2%}",
            **jumps,
            "variance V of ln L: median, 95th percentile": f"{variance[0]:.2f}, {variance[1]:.2f}",
            "guard": str(fit.model.guard),
            "share of the posterior that the guard touches": f"{touched(fit):.1%}",
            "effective injections": f"{final['injection_neff'].median():,.0f}",
            "chains × draws": f"{final.sizes['chain']} × {final.sizes['draw']}",
        }
    )


def quoted(span: dict[str, float]) -> str:
    centre, low, high = span.values()
    return f"{centre:.1f} +{high - centre:.1f} −{centre - low:.1f}"


def rounded(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
