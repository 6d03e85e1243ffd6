"""Choosing a paper."""

from tdrsim.core.errors import InputError, suggest
from tdrsim.studies.papers.findings import Reproduction
from tdrsim.studies.papers.gutierrez import reproduce_gutierrez
from tdrsim.studies.papers.thelen import reproduce_thelen

_PAPERS = {"gutierrez": reproduce_gutierrez, "thelen": reproduce_thelen}


def paper_name(paper: str) -> str:
    name = paper.lower().replace("é", "e")
    if name not in _PAPERS:
        raise InputError(f"There is no paper {paper!r}. {suggest(name, _PAPERS)}")
    return name


def reproduce(paper: str, *, quick: bool = False, workers: int | None = None) -> Reproduction:
    """Measure every figure and number of "gutierrez" or "thelen". In full, it takes minutes.

    >>> result = td.reproduce("gutierrez", quick=True, workers=1)
    >>> result.as_dict()["quick"]
    True
    """
    return _PAPERS[paper_name(paper)](quick, workers)
