"""How often a defect in a rolling bearing is struck (Randall & Antoni, MSSP 25, 2011)."""


def defect_orders(elements: int, ratio: float) -> dict[str, float]:
    """Strikes per shaft turn by damaged element, with the inner race turning and no slip.

    `ratio` is element diameter over pitch diameter, times the cosine of the contact angle. The ball
    order is exact for a contact angle of zero; multiply it by that cosine otherwise.
    """
    cage = (1 - ratio) / 2
    return {
        "inner": elements * (1 - cage),
        "outer": elements * cage,
        "ball": (1 - ratio**2) / ratio,
        "cage": cage,
    }
