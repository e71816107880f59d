"""Compiling Stan programs and running them."""
