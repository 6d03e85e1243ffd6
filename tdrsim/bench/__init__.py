"""Planning and taking shots, safely."""
