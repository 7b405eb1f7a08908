from iris_ray.bench import catalogue
from tests.bench.support import assert_rows
from tests.support import png


def test_filters_asks_among_the_share_that_each_filter_names(model, clock, monkeypatch):
    monkeypatch.setattr(catalogue, "ITEMS", 400)
    monkeypatch.setattr(catalogue, "CHANGES", 40)
    clock.charge_requests(request=0, candidate=1)
    report = catalogue.bench_filters(model, repeats=1)
    shares = [row["ms"] / 400_000 for row in report.tables[0].rows]
    assert report.passed and [round(share, 1) for share in shares] == [0.5, 0.5, 0.6, 1]


def test_catalogue_finds_a_photo_that_is_one_of_a_products_own(model, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "SIGLIP", model)
    for number in range(4):
        (tmp_path / f"{number}.png").write_bytes(png(number))
    (tmp_path / "catalogue.csv").write_text("id,name,category,image\na,A,x,0.png\nb,B,x,1.png")
    (tmp_path / "train.csv").write_text("photo,product\n2.png,a\n3.png,b")
    (tmp_path / "val.csv").write_text("photo,product\n2.png,a\n3.png,b\n0.png,a\n0.png,b")
    (table,) = catalogue.bench_catalogue(model, data=tmp_path).tables
    table.rows[:] = [table.rows[4]]
    columns = ["query → item", "queries", "first choice %", "not abstaining %", "in the best 5 %", "plain SigLIP %"]
    assert_rows(table, columns, ["photo → 4 pictures", 4, 75, 75, 100, 75])
