"""How hot loops are compiled, cached, threaded and interrupted."""
