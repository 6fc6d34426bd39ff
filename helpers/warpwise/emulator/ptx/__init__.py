"""From PTX text to basic blocks: everything that is known before a kernel runs."""
