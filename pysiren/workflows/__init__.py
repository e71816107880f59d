"""Whole jobs that join the layers below: a fit, and the demo."""
