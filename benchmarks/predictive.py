"""How often the predictive checks object to the right model, and to wrong ones."""

import argparse

import pandas as pd

import pysiren

FREE = {"H0", "alpha", "beta", "gamma", "mu_chi"}
SHORT = {"chains": 2, "max_draws": 50}  # the checks use 48 draws
WRONG = {
    "isotropic spins": ("peak", {}),
    "no mass peak": ("spin-transition", {"lambda_g": 0}),
    "beta = -2": ("spin-transition", {"beta": -2}),
    "gamma = 8": ("spin-transition", {"gamma": 8}),
}


def p_values(catalog: pysiren.Catalog, name: str, wrong: dict[str, float]) -> pd.Series:
    """And then the ends of the 90% interval of H0."""
    held = {each: catalog.truths[each] for each in set(pysiren.load_model(name).free) - FREE}
    fit = pysiren.fit(catalog, name, fix=held | wrong, seed=1, progress=False, **SHORT)
    return pd.concat([pysiren.predictive(fit)["p"], fit.points()["H0"].quantile([0.05, 0.95])])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--right", type=int, default=2, help="catalogs for the right model")
    parser.add_argument("--wrong", type=int, default=1, help="and for each wrong one")
    args, rows = parser.parse_args(), {}
    for seed in range(1, max(args.right, args.wrong) + 1):
        catalog = pysiren.simulate("demo", events=60, samples=150, injections=10_000, seed=seed)
        models = {"right": ("spin-transition", {})} if seed <= args.right else {}
        for label, model in (models | (WRONG if seed <= args.wrong else {})).items():
            rows[label, seed] = p_values(catalog, *model)
    print(pd.DataFrame(rows).T.sort_index().to_string(float_format="{:.4f}".format))


if __name__ == "__main__":
    main()
