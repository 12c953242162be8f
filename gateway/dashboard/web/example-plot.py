# These need Linux, so the program goes straight to a higher rung.
import matplotlib.pyplot as plt
import pandas as pd

sales = pd.DataFrame(
    {"tea": [31, 42, 38, 55], "coffee": [48, 44, 57, 61]},
    index=["Q1", "Q2", "Q3", "Q4"],
)
sales.plot.bar(figsize=(6, 3), rot=0)
plt.show()
sales.describe()
