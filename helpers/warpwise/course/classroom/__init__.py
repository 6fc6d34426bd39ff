"""Teaching a class. edition.py is what students are given, and submit.py what they hand in.

run.py grades it with these, in this order:

assignment                    which exercises count, and for how much
roster, sites, names          who handed in what
entries, cells, submission    one student's answers, out of folders, zips and notebooks
pool, child, preload          each answer checked in a process of its own
limits, schedule              how many at once, and for how long
records                       finished checks, kept for the next run
grades, reports               scores, the gradebook and feedback
"""

FORMAT = 1  # of every file that grading reads or stores
