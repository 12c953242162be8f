import random
from collections import Counter


class Histogram(Counter[int]):
    def _repr_svg_(self) -> str:
        scale = 160 / max(self.values())
        bars = "".join(
            f'<rect x="{30 * (n - 3)}" y="{160 - count * scale}" width="26"'
            f' height="{count * scale}" fill="teal"/>'
            f'<text x="{30 * (n - 3) + 13}" y="178" text-anchor="middle">{n}</text>'
            for n, count in self.items()
        )
        return f'<svg viewBox="0 0 480 184" width="480">{bars}</svg>'


# As in a notebook, the last expression is shown.
Histogram(sum(random.choices(range(1, 7), k=3)) for _ in range(1000))
