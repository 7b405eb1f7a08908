from iris_ray.bench import prepare


def test_both_commands_are_measured(monkeypatch):
    monkeypatch.setattr(prepare, "SIZES", (3,))
    monkeypatch.setitem(prepare.COMMANDS, "convert", prepare.COMMANDS["convert"].removesuffix(" --workers 2"))
    (row,) = prepare.run().tables[0].rows
    assert row["records"] == 3 and row["features GB"] > max(0.1, row["convert GB"]) and row["convert s"] > 0
