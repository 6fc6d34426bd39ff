"""The learner's saved answers: the folder and its history, and what running an exercise saves."""
