"""A shop's search, with no other database: python examples/shop_search.py "a cat" [MAX_PRICE] [PAGE]"""

import sys
from pathlib import Path

from iris_ray import Iris

PHOTOS, PAGE_SIZE = Path(__file__).parent / "shop", 3
PRINTS = [("Lift-off", 12.0, 4), ("Chelsea", 9.5, 2), ("Morning", 9.5, 0), ("Commander", 15.0, 1)]

iris = Iris.load(store="shop-store")  # Or Client(), to share one server's pools.
items = {
    f"PR-100{n}": {"content": [title, PHOTOS / f"print-{n}.jpg"], "meta": {"price": price, "stock": stock}}
    for n, (title, price, stock) in enumerate(PRINTS, 1)
}
iris.upsert("prints", items)  # A later run finds the vectors in the store, and encodes nothing.


def search(query: str, max_price: str = "100", page: str = "1") -> None:
    wanted = {"stock": {"$gt": 0}, "price": {"$lte": float(max_price)}}
    pool = {"name": "prints", "filter": wanted, "top_k": PAGE_SIZE, "offset": PAGE_SIZE * (int(page) - 1)}
    found = iris.system_one(query, {"q": {"type": "choice", "criteria": {"$pool": pool}}}).answers["q"]
    if found.abstained:
        print(f"Nothing fits {query!r}.")
    for id, item in found.items.items():
        print(f"{id}  {item.text:<10} {item.meta['price']:6.2f}  {found.probabilities[id]:.0%}")


search(*sys.argv[1:] or ["a cat"])
