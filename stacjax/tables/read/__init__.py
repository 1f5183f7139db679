"""From a file, a DataFrame or an array to a clean table. `table.read_table` lists the steps."""
