"""How much of an event's posterior the bounds of its sampling prior have cut off."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from pysiren.physics.masses import MASS_VARIABLES
from pysiren.physics.spins import Array
from pysiren.readers.fields import Fields
from pysiren.readers.recorded import Priors, Recorded

_STRIP, _STRIPS = 0.3, 100  # density is counted in strips this many standard deviations wide
_NEGLIGIBLE = 0.03  # as at a spin of 0.99, which trims every event alike
_STRAYS = 0.01  # a bound with this share of the samples beyond it was another analysis's
_LOW_SPIN = 0.5  # low-spin analyses stop at 0.05 to 0.5, and high-spin ones at 0.8 or above
_ENOUGH, _PILED_UP = 100, 0.15  # samples that show an edge by themselves, and the share beyond it
_ENDS = {"mass_ratio": (0, 1), "a_1": (0, 1), "a_2": (0, 1), "chi_1": (-1, 1), "chi_2": (-1, 1)}
_ENDS |= {"chi_eff": (-1, 1)}


def cut_off(x: Fields, recorded: Sequence[Priors]) -> dict[str, float]:
    """For each bound that matters, in words, an estimate of the share of the posterior beyond it.

    Populations favour equal masses, so samples count as q²: little is lost with a tail at low q.
    """
    if not recorded:
        return {}
    variables = _variables(x)
    weights = x.get("weight", 1.0) * variables["mass_ratio"] ** 2
    lost = {}
    for name, prior in (item for priors in recorded for item in priors.items()):
        if name in variables:
            ends = _ENDS.get(name, (0, np.inf))
            for bound, end, sign in zip(_range(prior), ends, (-1, 1), strict=True):
                if bound is not None:
                    depth, room = sign * (bound - variables[name]), sign * (end - bound)
                    if (share := _share_beyond(depth, weights, room)) > _NEGLIGIBLE:
                        lost[f"{name} {'<' if sign > 0 else '>'} {bound:.4g}"] = round(share, 3)
    return lost


def low_spin_limit(x: Fields, recorded: Sequence[Priors]) -> float | None:
    """The bound of a prior that allows only small spins: as recorded, or where the samples end."""
    limits = []
    for i in "12":
        spin = np.abs(x.get(f"a_{i}", x.get(f"spin_{i}z", np.zeros(0))))
        tops = [_range(p[name])[1] for p in recorded for name in p.keys() & {f"a_{i}", f"chi_{i}"}]
        if any(tops):
            limits.append(max(filter(None, tops)))
        elif spin.size >= _ENOUGH and (top := spin.max()) <= _LOW_SPIN:
            limits += [top] * (_share_beyond(top - spin, np.ones_like(spin), 1) > _PILED_UP)
    return min((limit for limit in limits if limit <= _LOW_SPIN), default=None)


def _variables(x: Fields) -> Fields:
    """Under bilby's names."""
    q = x["m2_det"] / x["m1_det"]
    variables = {name: of(x["m1_det"], q) for name, of in MASS_VARIABLES.items()}
    if "redshift" in x:
        stretch = 1 + x["redshift"]
        variables |= {f"{name}_source": values / stretch for name, values in variables.items()}
        variables |= {"redshift": x["redshift"], "comoving_distance": x["distance"] / stretch}
    named = {"luminosity_distance": "distance", "a_1": "a_1", "a_2": "a_2"}
    named |= {"chi_1": "spin_1z", "chi_2": "spin_2z", "chi_eff": "chi_eff"}
    return variables | {name: x[column] for name, column in named.items() if column in x}


def _range(prior: Recorded) -> list[float | None]:
    if isinstance(magnitude := prior.arguments.get("a_prior"), Recorded):
        top = _range(magnitude)[1]
        return [top and -top, top]
    values = (prior.arguments.get(key) for key in ("minimum", "maximum"))
    return [v if isinstance(v, int | float) and np.isfinite(v) else None for v in values]


def _share_beyond(depth: Array, weights: Array, room: float) -> float:
    """`depth` is how far inside the bound each sample is, and `room` how far out one could be."""
    weights = weights / weights.sum()
    width = _STRIP * np.sqrt(weights @ (depth - weights @ depth) ** 2)
    if not width > 0 or room <= 0 or weights @ (depth < -0.1 * width) > _STRAYS:
        return 0.0
    strips = np.bincount(np.clip(depth / width, 0, _STRIPS).astype(int), weights)[:_STRIPS]
    if strips[0] == 0:
        return 0.0
    # Continue a normal that falls as far, from its top to the bound; but no further than the room.
    fall, top = np.sqrt(2 * np.log(strips.max() / strips[0])), np.argmax(strips)
    tail = ndtr(-fall) * max(np.sqrt(2 * np.pi) * strips[top] * top / (fall or 1), 1 / ndtr(fall))
    return float(1 - 1 / (1 + min(tail, strips[0] * room / width)))
