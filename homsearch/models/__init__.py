"""Turning proteins into vectors. Each kind of model has a folder, behind `kind.ModelKind`."""
