"""Print what the manual quotes from the two mock studies, once they have run in this folder."""

import pandas as pd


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
