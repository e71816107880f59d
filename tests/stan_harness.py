"""One Stan program that calls any function of the library, with its gradient."""

import json
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from pysiren import load_model
from pysiren.compiler.build import build
from pysiren.compiler.source import flattened

# `p` are parameters. `x`, `y` (vectors), `xs`, `ys` (the same as arrays), `i` and `j` are data.
# A distance table at the redshifts `xs`. `p` is Om, w0, wa, Xi0, n, c_M, D, log10_R_c, n_D and H0.
_TABLE = "distances(xs, xs, {-1, 0, 0}, p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8], p[9])"
VECTORS = {
    "as_vector": "as_vector(p)",
    "interpolate": "interpolate(as_vector(p), i, x)",
    "normalised": "normalised(as_vector(p), x)",
    "running_integral": "running_integral(as_vector(p), x)",
    "positive_part": "positive_part(as_vector(p))",
    "above": "above(x, p[1], soft)",
    "below": "below(x, p[1], soft)",
    "smooth_step": "smooth_step(as_vector(p))",
    "taper": "taper(x, p[1], p[2], soft)",
    "upper_taper": "upper_taper(x, p[1], p[2], soft)",
    "centred_uniform": "centred_uniform(x, p[1], soft)",
    "blend": "blend(x, y, as_vector(p))",
    "truncated_normal": "truncated_normal(x, p[1], p[2], p[3], p[4])",
    "varying_normal": "varying_normal(x, rep_vector(p[1], n) .* y, rep_vector(p[2], n) .* y, "
    "-1, 1)",
    "blurred_step": "blurred_step(as_vector(p), x, soft)",
    "varying_peak": "varying_peak(x, rep_vector(p[1], n) .* y, rep_vector(p[2], n), "
    "rep_vector(p[3], n), soft)",
    "power": "power(x, p[1])",
    "power_law": "power_law(x, p[1], p[2], p[3], soft)",
    "broken_power_law": "broken_power_law(x, p[1], p[2], p[3], p[4], p[5], soft)",
    "gaussian_peak": "gaussian_peak(x, p[1], p[2], p[3], soft)",
    "partner_integral": "partner_integral(y, p[1], x, dx)",
    "mixed_pairs": "mixed_pairs(y + rep_vector(0 * p[1], n), reverse(y), p[2:], p[1], x, dx)",
    "aligned_tilts": "aligned_tilts(x, y, p[1], p[2])",
    "beta_magnitudes": "beta_magnitudes(x, y, p[1], p[2])",
    "madau_dickinson": "madau_dickinson(x + rep_vector(0 * p[1], n), p[1], p[2], p[3])",
}
ARRAYS = {
    "interpolate_sorted": "interpolate_sorted(xs, ys, p)",
    "redshift_ticks": "redshift_ticks(p, i, soft)",
    "source_cells": "source_cells(i, j)",
    "spline_basis": "to_array_1d(spline_basis(xs, ys))",
    "integrate_distance": "integrate_distance(xs, p[1], p[2], p[3])",
    "divided": "divided(p, soft)",
    "log_wave_distances": f"log_wave_distances({_TABLE}, log(xs), p[10])",
    "least_rising": f"least_rising({_TABLE}, xs)",
    "log1p_redshift": f"log1p_redshift(log(ys), p[10], {_TABLE}, log(xs))",
    "volume_element": "volume_element(p[11:], "
    f"zeros_array(n_y), log(ys), p[10], {_TABLE}, log(xs), p[1], p[2], p[3], p[4], p[5], p[6])",
    "noise_measures": "noise_measures(p[1:3], p[4:6], xs)",
    "group_sums": "group_sums(as_vector(p), x, i)",
}
SCALARS = {
    "rising": "rising(p, soft)",
    "at_most": "at_most(p[1], p[2], soft)",
    "log_uniform_lpdf": "log_uniform_lpdf(p[1] | x[1], x[2])",
    "pair_count": "pair_count(y + rep_vector(0 * p[1], n), p[1], x, dx)",
    "log_sums": "log_sums(p)",
    "whole_part": "whole_part(p[1])",
    "integral": "integral(as_vector(p), x)",
    "blurred": "blurred(p[1], soft)",
    "scaled_log_tail": "scaled_log_tail(p[1])",
    "normal_mass": "normal_mass(p[1], p[2], p[3], p[4])",
    "power_integral": "power_integral(p[1], p[2], p[3])",
    "peak_width": "peak_width(p[1], p[2], soft)",
    "mass_quantile": "mass_quantile(y + rep_vector(0 * p[1], n), p[1], x, dx)",
    "hubble_distance": "hubble_distance(p[1])",
    "expansion_rate": "expansion_rate(p[1], p[2], p[3], p[4])",
    "propagation": "propagation(p[1], p[2], p[3])",
    "log_coverage_factor": "log_coverage_factor(p[1], i[1])",
    "log_wall": "log_wall(p[1], xs)",
    "log_guard": "log_guard(p[1:3], p[4:6], p[7:9], xs, ys[1:3], ys[4:5])",
    "log_uniform_rate_factor": "log_uniform_rate_factor(p[1], i[1], x[1])",
    "siren_log_term": "siren_log_term(p[2:3], p[4:5], {p[1]}, {xs}, {ys})",
}
CALLS = (
    {name: f"result = {call};" for name, call in VECTORS.items()}
    | {name: f"listed = {call};" for name, call in ARRAYS.items()}
    | {name: f"listed[1] = {call};" for name, call in SCALARS.items()}
)
_PROGRAM = """
functions {
  #include pysiren/functions.stan
}
data {
  int which; int n; int n_y; int n_i; int n_j; int n_p; int n_out; real soft;
  vector[n] x; vector[n_y] y; array[n_i] int i; array[n_j] int j;
}
transformed data {
  array[n] real xs = to_array_1d(x);
  array[n_y] real ys = to_array_1d(y);
  vector[n] dx = n > 1 ? x * log(x[2] / x[1]) : x;
}
parameters {
  array[n_p] real p;
}
transformed parameters {
  vector[n_out] result = zeros_vector(n_out) + rep_vector(0 * p[1], n_out);
  array[n_out] real listed = zeros_array(n_out);
  %s
}
model {
  target += sum(result) + sum(listed);
}
generated quantities {
  vector[n_out] out = result + to_vector(listed);
}
"""


def text():
    branches = "\n".join(f"if (which == {k}) {call}" for k, call in enumerate(CALLS.values()))
    files = {**load_model("peak").program.sources, "harness": _PROGRAM % branches}
    return flattened(files, "harness").stripped().text


@cache
def _executable():
    return build(text(), "the library").path


def call(name, p, x=(), y=(), i=(), j=(), soft=1e-12, size=None):
    """The function's values at `p`, after checking that the gradient of their sum is finite."""
    values, gradient = call_with_gradient(name, p, x, y, i, j, soft, size)
    assert np.isfinite(gradient).all(), f"{name} has the gradient {gradient} at {p}"
    return values


def call_with_gradient(name, p, x=(), y=(), i=(), j=(), soft=1e-12, size=None):
    p, x, y = (np.atleast_1d(np.asarray(each, dtype=float)).tolist() for each in (p, x, y))
    size = 1 if name in SCALARS else size or len(x) or len(p)
    data = {"which": list(CALLS).index(name), "soft": soft, "n_out": size, "n_p": len(p)}
    data |= {"n": len(x), "x": x, "n_y": len(y), "y": y}
    data |= {"n_i": len(i), "i": list(map(int, i)), "n_j": len(j), "j": list(map(int, j))}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "data.json").write_text(json.dumps(data))
        (folder / "p.json").write_text(json.dumps({"p": p}))
        pd.DataFrame([p], columns=[f"p.{k + 1}" for k in range(len(p))]).to_csv(
            folder / "p.csv", index=False
        )

        def run(method):
            files = "data file=data.json output file=out.csv sig_figs=17"
            subprocess.run(
                [_executable(), *method.split(), *files.split()],
                cwd=folder,
                check=True,
                stdout=subprocess.DEVNULL,
            )
            return np.genfromtxt(folder / "out.csv", delimiter=",", ndmin=2)[-1]

        values = run("generate_quantities fitted_params=p.csv")
        gradient = run("log_prob constrained_params=p.json")[1:]
    return values[0] if name in SCALARS else values, gradient
