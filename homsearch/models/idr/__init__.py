"""Convolutional models of disordered regions (Lu et al. 2022)."""
