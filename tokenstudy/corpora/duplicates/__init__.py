"""Near duplicates: texts that are the same but for a number, a header or a few words."""

LIBRARIES = ("rensa", "polars", "numpy")  # those whose code decides which texts they are
CHECK = "near_duplicates"
MAX_SEEN_SHARE = 0.1  # of held-out documents or test rows that are near duplicates of what is trained on
GROUP_REMEDY = "Write `near_duplicates: group` to keep each group of them on one side of the split."
