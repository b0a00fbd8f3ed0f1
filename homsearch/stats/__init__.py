"""From scores to p-values and q-values. docs/statistics.md gives the reasons and the checks."""
