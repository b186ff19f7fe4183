"""Values as users write and read them, and as generated code stores them."""
