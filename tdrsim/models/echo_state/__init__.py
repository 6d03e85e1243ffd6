"""Echo state networks."""
