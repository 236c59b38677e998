import subprocess
import sys

import pytest

from models.base.errors import InputError
from monitor.config.geometry import orders_from_catalogue, orders_from_dimensions
from monitor.domain.setup import Orders


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("6205", (5.4152, 3.5848, 4.7135, 0.3983)),
        ("SKF 6205-2RS", (5.4152, 3.5848, 4.7135, 0.3983)),
        ("6203zz/c3", (4.9469, 3.0530, 3.9874, 0.3817)),
        ("Rexnord ZA-2115", (8.908, 7.092, 8.396, 0.443)),  # has a contact angle
    ],
)
def test_catalogue_gives_the_published_orders(name, published):
    assert tuple(orders_from_catalogue(name).given().values()) == pytest.approx(published, rel=1e-3)


@pytest.mark.parametrize("name", ["62050", "16205", "6305", ""])
def test_an_unknown_type_is_refused_with_the_alternatives(name):
    with pytest.raises(InputError, match=r"6205.*orders or dimensions"):
        orders_from_catalogue(name)


@pytest.mark.parametrize("orders", [{}, {"inner": 162.2}, {"cage": 11.9}, {"outer": float("nan")}])
def test_impossible_orders_are_refused(orders):
    with pytest.raises(InputError, match="order"):
        Orders(**orders)


def test_swapped_diameters_are_refused():
    with pytest.raises(InputError, match="pitch"):
        orders_from_dimensions(9, 39.0, 7.9)


def test_loading_geometry_leaves_numpy_alone():
    code = "import sys, monitor.config.geometry; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
