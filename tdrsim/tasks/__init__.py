"""Inputs and targets. A task comes with every row unused; `divide` sets its split and scaling."""

from tdrsim.tasks.dividing import divide, from_arrays, predict_ahead
from tdrsim.tasks.narma import narma
from tdrsim.tasks.santa_fe import santa_fe

__all__ = ["divide", "from_arrays", "narma", "predict_ahead", "santa_fe"]
