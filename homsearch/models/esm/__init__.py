"""Protein language models: an ESM-2 trunk and small trained heads."""
