"""LLVM IR to machine code, and the contract that the code keeps with the runner."""
