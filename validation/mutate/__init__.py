"""Plants small mistakes in every solution, to show that its exercise rejects them."""
