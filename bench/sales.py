"""What a chat asks of a CSV: totals by group, and a chart of them."""

import os

import matplotlib.pyplot as plt
import pandas as pd

totals = pd.read_csv("sales.csv").groupby("region")["units"].sum()
totals.plot(kind="bar", title="Units by region")
plt.savefig("chart.png")
plt.close()
print(totals.sum(), os.path.getsize("chart.png") > 1000)
