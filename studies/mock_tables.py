"""Print what the manual quotes from the two mock studies, once they have run in this folder."""

from pathlib import Path

import numpy as np
import pandas as pd

import pysiren
from pysiren.results.predictions import reweight


def interval(rows: pd.DataFrame) -> pd.Series:
    above, below = rows["q95"] - rows["median"], rows["median"] - rows["q05"]
    return (
        rows["median"].map("{:.0f}".format)
        + above.map(" +{:.0f}".format)
        + below.map(" −{:.0f}".format)
    )


def by_seed(table: pd.DataFrame, parameters: str) -> None:
    """Medians with 90% intervals, and the share of each posterior below the truth."""
    rows = table[table["parameter"].str.fullmatch(parameters)]
    rows = rows.assign(interval=interval(rows) + rows["status"].map({"converged": ""}).fillna("*"))
    for column in ("interval", "rank"):
        wide = rows.pivot(index=["model", "parameter"], columns="seed", values=column)
        print(wide.to_string(float_format="{:.3f}".format), end="\n\n")


def event_ranks(path: Path) -> pd.DataFrame:
    """The share of each event's posterior below its truth, with the true population as prior."""
    catalog = pysiren.load_catalog(path)
    found = reweight(catalog, pysiren.load_model("two-spin"), pd.DataFrame([catalog.truths]))
    ranks = {}
    for name in ("m1_det", "m2_det", "a_1", "distance"):
        values, truths = found.rows[name].to_numpy(), catalog.events[f"true_{name}"].values
        ranks[name] = [
            np.average(values[start:end] < truth, weights=found.weights[0, start:end])
            for start, end, truth in zip(found.starts, found.starts[1:], truths, strict=False)
        ]
    return pd.DataFrame(ranks)


if __name__ == "__main__":
    print("* marks a fit that did not converge.")
    by_seed(pd.read_csv("tong-mock/results.csv").dropna(subset="parameter"), "H0.*")

    li = pd.read_csv("li-mock/results.csv").dropna(subset="parameter")
    by_seed(li, "H0|m_min_2|m_max_1")
    widths = li.assign(width=li["q95"] - li["q05"]).pivot(
        index=["parameter", "seed"], columns="model", values="width"
    )
    ratio = (
        (widths["two-spin"] / widths["no-spin"])
        .unstack()
        .loc[["H0", "H(z=0.5)", "H(z=1)", "m_min_2"]]
    )
    print("The 90% width with two-spin over that with no-spin")
    print(ratio.assign(mean=ratio.mean(axis=1)).round(2).to_string())

    print("\nThe ranks of the events' true values, which average 0.5 if the samples are exact")
    ranks = pd.concat(map(event_ranks, sorted(Path("li-mock/catalogs").glob("*.nc"))))
    print(ranks.agg(["mean", "sem"]).round(3).to_string())
