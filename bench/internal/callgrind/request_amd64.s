#include "textflag.h"

// func request(code uint64)
//
// Valgrind recognizes four rotations that cancel out and an idle exchange. AX
// points to the code and its five arguments, and DX takes the result.
TEXT ·request(SB), NOSPLIT, $48-8
	MOVQ  code+0(FP), AX
	MOVQ  AX, 0(SP)
	MOVQ  SP, AX
	ROLQ  $3, DI
	ROLQ  $13, DI
	ROLQ  $61, DI
	ROLQ  $51, DI
	XCHGQ BX, BX
	RET
