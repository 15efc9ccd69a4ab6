// Package roster is what the handles of one shared Cache know of each other: who is a member
// and alive, and how much room their unfinished writes have reserved (Quota). It looks at no
// entry and no segment.
//
// A private cache has a roster too, of one member that never finds another. So the engine's
// paths need not ask which kind they are in.
//
// # Invariant
//
// A member has a lock of the OS, which goes when its process dies, and a random token in the row
// of that lock's number. A token is alive exactly while both are so. Whatever bears a dead token
// may be taken over, and a row is changed for a dead member only by one who holds its lock.
package roster
