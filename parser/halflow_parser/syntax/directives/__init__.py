"""The named pieces of formats, such as `attr-dict` and `type($x)`. Each module here registers its own."""
