"""The passes that turn a function of any front end into normalized `cnm.compute` ops."""
