"""Rounds figures as the agencies that publish them do, which is how their markets resolve."""

from decimal import ROUND_HALF_UP, Decimal


def rounded(value: float, decimals: int) -> float:
    """Rounds halves away from zero, after removing floating-point noise past the tenth decimal."""
    written = Decimal(str(round(float(value), 10)))
    # Adding zero turns -0.0 into 0.0.
    return float(written.quantize(Decimal(1).scaleb(-decimals), ROUND_HALF_UP)) + 0.0
