"""Threads, devices, vector instructions, safe writing, outside programs and errors."""
