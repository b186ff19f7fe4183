"""The known ops, one table for each dialect or group of small dialects."""
