import h5py

from tdrsim.studies.sweeps.table import table_type, write_table


def test_a_message_that_does_not_fit_ends_with_a_whole_sentence(tmp_path):
    first = "It " + "goes on and " * 20 + "ends."
    rows = [{"seed": 0, "message": text} for text in (f"{first} {first}", "é" * 400)]
    with h5py.File(tmp_path / "sweep.h5", "w") as file:
        write_table(file, "points", table_type({}, []), 2, rows)
        whole, cut = (text.decode() for text in file["points"]["message"])
    assert whole == first
    assert cut.endswith("éé...")
