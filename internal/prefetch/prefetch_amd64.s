//go:build !purego

#include "textflag.h"

// PREFETCHW (AX), which the assembler lacks. Intel's processors before Broadwell ignore it.
#define PREFETCHW_AX BYTE $0x0f; BYTE $0x0d; BYTE $0x08

// SLOTS fetches the lines after the first of the CX bytes at AX, and perhaps one more.
#define SLOTS \
	PREFETCHT0 64(AX)  \
	CMPQ       CX, $128 \
	JBE        done     \
	PREFETCHT0 128(AX) \
	CMPQ       CX, $192 \
	JBE        done     \
	PREFETCHT0 192(AX) \
	PREFETCHT0 256(AX) \
	CMPQ       CX, $320 \
	JBE        done     \
	PREFETCHT0 320(AX) \
	PREFETCHT0 384(AX)

// func Line(p unsafe.Pointer)
TEXT ·Line(SB), NOSPLIT, $0-8
	MOVQ       p+0(FP), AX
	PREFETCHT0 (AX)
	RET

// func ToRead(p unsafe.Pointer, bytes uintptr)
TEXT ·ToRead(SB), NOSPLIT, $0-16
	MOVQ       p+0(FP), AX
	MOVQ       bytes+8(FP), CX
	PREFETCHT0 (AX)
	SLOTS

done:
	RET

// func ToWrite(p unsafe.Pointer, bytes uintptr)
TEXT ·ToWrite(SB), NOSPLIT, $0-16
	MOVQ p+0(FP), AX
	MOVQ bytes+8(FP), CX
	PREFETCHW_AX
	CMPQ CX, $64
	JBE  done
	SLOTS

done:
	RET

// func Each(toWrite, p, q, r unsafe.Pointer)
TEXT ·Each(SB), NOSPLIT, $0-32
	MOVQ       toWrite+0(FP), AX
	PREFETCHW_AX
	MOVQ       p+8(FP), AX
	PREFETCHT0 (AX)
	MOVQ       q+16(FP), AX
	PREFETCHT0 (AX)
	MOVQ       r+24(FP), AX
	PREFETCHT0 (AX)
	RET
