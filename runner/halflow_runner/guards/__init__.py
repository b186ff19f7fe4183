"""Finds kernel bugs at run time, and says where they are.

Generated code checks its own loads and stores. The rest is found from outside, so that it works for opaque C too.
"""
