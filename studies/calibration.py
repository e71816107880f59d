"""Run the calibration and its control, test the ranks, and draw them.

    python studies/calibration.py [--cores N]

If the pipeline is right, the share of a posterior that lies below the truth is uniform over
catalogs whose truths come from the prior (Talts et al. 2018, arXiv:1804.06788).
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

import pysiren
from pysiren.figures import canvas
from pysiren.figures.labels import symbol

HERE = Path(__file__).parent
PRIOR = HERE / "calibration-prior.toml"
CONTROLS = 10


def without_selection(catalog: pysiren.Catalog, count: int = 30_000) -> pysiren.Catalog:
    """The same events, with injections which claim that every binary is detected."""
    u = np.random.default_rng(0).random((3, count))
    m1, distance = 3 * 1000 ** u[0], 10 * 50_000 ** u[1]
    columns = {"m1_det": m1, "m2_det": m1 * (1 - u[2]), "distance": distance}
    columns["log_reference"] = -np.log(m1**2 * np.log(1000) * distance * np.log(50_000))
    injections = xr.Dataset({name: ("injection", x) for name, x in columns.items()})
    return replace(catalog, injections=injections, n_generated=count)


def control(folder: Path, count: int, cores: int | None = None) -> pd.DataFrame:
    """Fit the first catalogs of the calibration in `folder` again, with selection left out."""
    (inside := folder / "control").mkdir(exist_ok=True)
    for seed in range(1, count + 1):
        if not (path := inside / f"{seed}.nc").exists():
            source = max(
                folder.glob(f"catalogs/drawn-{seed}-*.nc"), key=lambda p: p.stat().st_mtime
            )
            without_selection(pysiren.load_catalog(source)).save(path)
    (inside / "study.toml").write_text(
        f"seeds = {count}\ncatalogs.no-selection.file = '{{seed}}.nc'\n"
        f"models.peak.model = '''{PRIOR.resolve()}'''\n"
    )
    return pysiren.study(inside / "study.toml", inside, cores=cores).table


def ranks(table: pd.DataFrame) -> pd.DataFrame:
    """A column for ln L and for each parameter that was drawn from the prior, which R0 is not."""
    wide = table.pivot(index="seed", columns="parameter", values="rank")
    return wide[[*pysiren.load_model(PRIOR).free, "ln L"]]


def p_values(table: pd.DataFrame) -> pd.Series:
    """Of the Kolmogorov–Smirnov test that each column of ranks is uniform."""
    return ranks(table).apply(lambda column: stats.kstest(column, "uniform").pvalue)


def width_over_prior(table: pd.DataFrame) -> pd.Series:
    """Each fit's 90% interval of H0 over the prior's."""
    rows, prior = table[table["parameter"] == "H0"], pysiren.load_model(PRIOR).parameters["H0"]
    return (rows["q95"] - rows["q05"]) / np.ptp(prior.distribution.interval(0.9))


def draw(ax: Axes, table: pd.DataFrame, title: str) -> None:
    """The P–P plot, with the range in which 68%, 95% and 99.7% of curves lie at each point."""
    found, p, x = ranks(table), p_values(table), np.linspace(0, 1, 201)
    for level in (0.683, 0.954, 0.997):
        low, high = np.divide(stats.binom(len(found), x).interval(level), len(found))
        ax.fill_between(x, low, high, color="black", alpha=0.08, linewidth=0)
    for number, (name, column) in enumerate(found.items()):
        label = rf"$\ln L$ ({p[name]:.1g})" if name == "ln L" else f"{symbol(name)} ({p[name]:.1g})"
        ax.plot(x, (column.to_numpy() <= x[:, None]).mean(1), label=label, **canvas.style(number))
    ax.set(xlim=(0, 1), ylim=(0, 1), title=f"{title}, {len(found)} catalogs")
    ax.set(xlabel="Share of the posterior below the truth", ylabel="Share of catalogs")
    canvas.legend(ax, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cores", type=int)
    cores, folder = parser.parse_args().cores, Path("calibration")
    right = pysiren.study(HERE / "calibration.toml", folder, cores=cores).table
    wrong = control(folder, min(CONTROLS, right["seed"].nunique()), cores)
    tables = {"The whole pipeline": right, "Selection left out": wrong}

    figure = Figure((10, 6), layout="constrained")
    for ax, (title, table) in zip(figure.subplots(1, 2), tables.items(), strict=True):
        draw(ax, table, title)
        print(title, table.drop_duplicates("seed")["status"].value_counts().to_dict())
    figure.savefig(folder / "calibration.png", dpi=100)
    print(pd.DataFrame({title: p_values(table) for title, table in tables.items()}).to_string())
    print(f"Width of H0 over the prior's: median {width_over_prior(right).median():.2f}")
    variances = right.loc[right["parameter"] == "V", "q95"]
    print(f"95th percentile of V: median {variances.median():.2f}, largest {variances.max():.2f}")


if __name__ == "__main__":
    logging.getLogger("pysiren").addHandler(logging.StreamHandler())
    logging.getLogger("pysiren").setLevel(logging.INFO)
    main()
