"""The frozen networks. `catalog.ENCODERS` names them."""
