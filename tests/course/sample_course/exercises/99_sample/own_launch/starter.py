def launch(x, y):
    pass  # TODO
