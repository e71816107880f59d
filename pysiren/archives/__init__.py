"""The public data sets: recipes, downloads and the catalogs built from them."""
