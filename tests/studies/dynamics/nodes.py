"""Small experiments whose dynamics have closed forms."""

import math

import tdrsim as td

TASK = {"task": {"kind": "narma10", "washout": 50, "train": 300, "test": 100, "scaling": "centred"}}


def experiment(node, node_time, nodes=10, **mask):
    return {**TASK, "mask": {"nodes": nodes, "node_time": node_time, **mask}, "node": node}


def study(node, node_time, nodes=10, **options):
    reservoir = td.DelayReservoir(node, td.Mask.uniform(nodes), node_time=node_time, **options)
    return td.study_dynamics(TASK, reservoir=reservoir)


def ikeda(**keys):
    """``x -> β sin²(x + φ)``, with a delay of 100 response times."""
    node = {"nonlinearity": "mach-zehnder", "response_time": "10 ns", "delay": "1 us"}
    node |= {"feedback_gain": 0.8, "input_gain": 0.3, "phase": -1.5}
    return experiment(node | keys, "40 ns", 20)


def linear_loop(gain, delay, **keys):
    """About its rest it is ``x' = -x + gain (x(t - delay) + J)``, in units of 1 µs."""
    return td.DelayNode(
        td.MachZehnder(),
        response_time=1e-6,
        delay=delay * 1e-6,
        feedback_gain=abs(gain),
        input_gain=1.0,
        phase=math.copysign(math.pi / 4, gain) - abs(gain) / 2,
        **keys,
    )


def laser(**keys):
    node = {"kind": "lang-kobayashi", "pump": 0.05, "carrier_time": 100, "feedback_rate": 0.05}
    return experiment(node | {"delay": 98, "input_gain": 0.01} | keys, 7)
