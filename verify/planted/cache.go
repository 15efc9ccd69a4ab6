package main

// cacheBugs are the guards of the Cache's engine.
var cacheBugs = []bug{}
