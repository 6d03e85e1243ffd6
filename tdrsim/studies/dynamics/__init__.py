"""The dynamics of a node: its rest, its responses, its consistency and its bifurcations."""
