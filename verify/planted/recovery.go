package main

// recoveryBugs are the guards of a shared cache's recovery.
var recoveryBugs = []bug{}
