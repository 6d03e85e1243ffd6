"""Keys of version 1 files that have other names now. Every file of settings passes through this."""

_RENAMED = {
    "least_amplitude": "min_amplitude",
    "least_depth": "min_depth",
    "least_points": "min_points",
    "least_rate": "min_rate",
    "least_scale": "min_scale",
    "most_amplitude": "max_amplitude",
    "most_points": "max_points",
    "most_rate": "max_rate",
    "most_scale": "max_scale",
    "most_unfiltered_rate": "max_unfiltered_rate",
    "read_points_a_second": "read_points_per_second",
    "upload_points_a_second": "upload_points_per_second",
}


def current_key(path: str) -> str:
    """Today's name for a key, or for a path that ends in one."""
    tables, dot, key = path.rpartition(".")
    return tables + dot + _RENAMED.get(key, key)
