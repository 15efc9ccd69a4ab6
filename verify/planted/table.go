package main

// tableBugs are the guards of the Table's engine.
var tableBugs = []bug{}
