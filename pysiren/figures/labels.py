"""Symbols and units, and users' names as plain text."""

import math
import re

from pysiren.results.fits import Fit

_SOLAR, _HUBBLE = r"$M_\odot$", r"km s$^{-1}$ Mpc$^{-1}$"
_SYMBOLS = {
    "Om": r"\Omega_\mathrm{m}",
    "w0": "w_0",
    "wa": "w_a",
    "Xi0": r"\Xi_0",
    "log10_R_c": r"\log_{10} R_c",
    "gap_low": r"m_\mathrm{gap,low}",
    "gap_high": r"m_\mathrm{gap,high}",
    "R0": "R_0",
    "m1": "m_1",
    "m2": "m_2",
    "m1_det": r"m_1^\mathrm{det}",
    "distance": "d_L",
    "cos_tilt_1": r"\cos\theta_1",
    "cos_tilt_2": r"\cos\theta_2",
    "m_995": r"m_{99.5}",
    "log10_sigma_chi": r"\log_{10}\sigma_\chi",
    "log10_sigma_u": r"\log_{10}\sigma_\mathrm{u}",
}
_GREEK = {"alpha", "beta", "gamma", "delta", "zeta", "kappa", "lambda", "mu", "xi", "sigma", "chi"}
_MASS_SCALE = r"m_(min|max|t|break)(_\w+)?|mu_g(_low|_high)?|gap_(low|high)"
_UNITS = {
    r"H0(_.*)?|H\(.*": _HUBBLE,
    _MASS_SCALE: _SOLAR,
    r"m([12](_det)?)?|m_99\w*|sigma_g(_low|_high)?|delta_(m|low|up|gap)\w*": _SOLAR,
    "R0": r"Gpc$^{-3}$ yr$^{-1}$",
    "distance": "Gpc",
}
_LONGEST = 32


def plain(text: str) -> str:
    """A user's name for something, safe from matplotlib's markup and short enough to fit."""
    text = " ".join(text.split())
    short = text if len(text) <= _LONGEST else f"{text[:20]}…{text[21 - _LONGEST :]}"
    return short.replace("$", r"\$")


def symbol(name: str) -> str:
    """A parameter as it is printed in papers, or as it is named if no rule gives that."""
    if name in _SYMBOLS:
        return f"${_SYMBOLS[name]}$"
    head, *rest = re.split(r"[_\[]", name.rstrip("]"))
    if head == "H0":
        head, rest = "H", ["0", *rest]
    if not (len(head) == 1 or head in _GREEK) or not all(w.isalnum() for w in (head, *rest)):
        return plain(name)
    first, *others = (
        f"\\{word}" if word in _GREEK else word if len(word) == 1 else rf"\mathrm{{{word}}}"
        for word in (head, *rest)
    )
    return f"${first}_{{{','.join(others)}}}$" if others else f"${first}$"


def unit(name: str) -> str:
    return next((text for pattern, text in _UNITS.items() if re.fullmatch(pattern, name)), "")


def is_mass_scale(name: str) -> bool:
    """Whether this is the mass at which a feature lies."""
    return bool(re.fullmatch(_MASS_SCALE, name))


def with_errors(median: float, low: float, high: float) -> str:
    """To two digits of the smaller error."""
    error = min(high - median, median - low) or high - low or abs(median) or 1
    digits = max(1 - math.floor(math.log10(error)), 0)
    return f"${median:.{digits}f}^{{+{high - median:.{digits}f}}}_{{-{median - low:.{digits}f}}}$"


def axis_label(name: str, separator: str = " ") -> str:
    return symbol(name) + (f"{separator}({unit(name)})" if unit(name) else "")


def fit_label(label: str, fit: Fit) -> str:
    return plain(label) + ("" if fit.converged else "\n(NOT CONVERGED)")
