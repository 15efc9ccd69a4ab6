//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define base  SI
#define goal  AX
#define last  DX // the greatest index at which a window fits
#define start BX // the window's first index
#define count CX // how many of the window's values are below the goal
#define rest  DI
#define first R8 // the index at which a bucket starts

// CLAMP turns the guess in start into the start of a window that lies inside the
// run, whatever the guess. It leaves rest zero.
#define CLAMP(width) \
	XORL    rest, rest        \
	SUBQ    $(width/2), start \
	CMOVQLT rest, start       \
	CMPQ    start, last       \
	CMOVQGT last, start

// MISSED clears the zero flag if the answer may lie outside the window: all of
// the window is on one side of the goal, and values remain on the other.
#define MISSED(width) \
	SUBQ    start, last   \
	TESTL   count, count  \
	CMOVQEQ start, rest   \
	CMPL    count, $width \
	CMOVQEQ last, rest    \
	TESTQ   rest, rest

// COMPARE32 leaves a byte in Y1 for each value of the window, all ones if the value
// is at least the goal. Packing shuffles them, which does not change their count.
// AVX2 has no unsigned comparison: v >= goal when min(v, goal) == goal.
#define COMPARE32 \
	VMOVD        goal, X0                   \
	VPBROADCASTD X0, Y0                     \
	VPMINUD      (base)(start*4), Y0, Y1    \
	VPMINUD      32(base)(start*4), Y0, Y2  \
	VPMINUD      64(base)(start*4), Y0, Y3  \
	VPMINUD      96(base)(start*4), Y0, Y4  \
	VPCMPEQD     Y0, Y1, Y1                 \
	VPCMPEQD     Y0, Y2, Y2                 \
	VPCMPEQD     Y0, Y3, Y3                 \
	VPCMPEQD     Y0, Y4, Y4                 \
	VPACKSSDW    Y2, Y1, Y1                 \
	VPACKSSDW    Y4, Y3, Y3                 \
	VPACKSSWB    Y3, Y1, Y1

// WINDOW32 searches a run whose length is in start. The answer is start + count,
// unless the zero flag is clear.
#define WINDOW32 \
	IMULQ     goal, start  \
	SHRQ      $32, start   \
	CLAMP(32)              \
	COMPARE32              \
	VPMOVMSKB Y1, count    \
	VZEROUPPER             \
	NOTL      count        \
	POPCNTL   count, count \
	MISSED(32)

// func search32(sorted []uint32, target uint32) int
TEXT ·search32(SB), NOSPLIT, $0-40
	CMPB  ·hasAVX2(SB), $0
	JEQ   twin
	MOVQ  sorted_base+0(FP), base
	MOVQ  sorted_len+8(FP), start
	MOVL  target+24(FP), goal
	MOVQ  start, last
	SUBQ  $32, last
	JLT   twin
	WINDOW32
	JNE  twin
	ADDQ count, start
	MOVQ start, ret+32(FP)
	RET

twin:
	JMP ·search32Go(SB)

// unshuffle undoes the order in which COMPARE32 leaves its groups of four.
DATA  unshuffle<>+0(SB)/8, $0x0703060205010400
GLOBL unshuffle<>(SB), RODATA|NOPTR, $8

// func searchBuckets(b *Buckets, key uint32) (index int, entry uint32)
TEXT ·searchBuckets(SB), NOSPLIT, $0-28
	CMPB    ·hasAVX2(SB), $0
	JEQ     twin
	MOVQ    b+0(FP), rest
	MOVL    key+8(FP), last
	MOVBLZX Buckets_Bits(rest), CX
	SHLQ    CX, last
	MOVL    last, goal
	SHRQ    $32, last                       // the bucket
	LEAQ    1(last), CX
	CMPQ    CX, (Buckets_Directory+8)(rest)
	JCC     twin
	MOVQ    Buckets_Directory(rest), CX
	MOVL    (CX)(last*4), first
	MOVL    4(CX)(last*4), last
	CMPQ    last, (Buckets_Entries+8)(rest)
	JCC     twin
	MOVQ    Buckets_Entries(rest), base
	LEAQ    (base)(first*4), base
	SUBQ    first, last
	MOVQ    last, start
	SUBQ    $32, last
	JLT     short
	WINDOW32
	JNE  twin
	ADDQ start, count

found:
	MOVL (base)(count*4), AX
	MOVL AX, entry+24(FP)
	ADDQ first, count
	MOVQ count, index+16(FP)
	RET

	// A bucket shorter than the window is compared whole, with the entries that
	// follow it. The bucket's end counts as a match, and the first match wins.
short:
	MOVQ      start, last
	LEAQ      32(first), CX
	CMPQ      CX, (Buckets_Entries+8)(rest)
	JHI       twin
	TESTQ     last, last
	JLT       twin
	XORL      start, start
	COMPARE32
	VPMOVZXBD unshuffle<>(SB), Y0
	VPERMD    Y1, Y0, Y1
	VPMOVMSKB Y1, count
	VZEROUPPER
	BTSL      last, count
	BSFL      count, count
	JMP       found

twin:
	JMP ·searchBucketsGo(SB)

// widen spreads three-byte values over four-byte lanes: in the low half from the
// first twelve of sixteen bytes, and in the high half from the last twelve.
DATA  widen<>+0(SB)/8, $0x8005040380020100
DATA  widen<>+8(SB)/8, $0x800b0a0980080706
DATA  widen<>+16(SB)/8, $0x8009080780060504
DATA  widen<>+24(SB)/8, $0x800f0e0d800c0b0a
GLOBL widen<>(SB), RODATA|NOPTR, $32

// func search24(sorted []byte, target uint32) int
TEXT ·search24(SB), NOSPLIT, $0-40
	CMPB  ·hasAVX2(SB), $0
	JEQ   twin
	MOVQ  $0xaaaaaaaaaaaaaaab, AX
	MULQ  sorted_len+8(FP)
	SHRQ  $1, last                // the length divided by 3
	MOVQ  sorted_base+0(FP), base
	MOVL  target+24(FP), goal
	CMPL  goal, $0x1000000
	JCC   twin
	MOVQ  last, start
	SUBQ  $16, last
	JLT   twin
	IMULQ goal, start
	SHRQ  $24, start
	CLAMP(16)

	// The four loads overlap, so that together they read just the 48 bytes.
	LEAQ         (start)(start*2), count
	VMOVD        goal, X0
	VPBROADCASTD X0, Y0
	VMOVDQU      widen<>(SB), Y3
	VMOVDQU      (base)(count*1), X1
	VINSERTI128  $1, 8(base)(count*1), Y1, Y1
	VMOVDQU      24(base)(count*1), X2
	VINSERTI128  $1, 32(base)(count*1), Y2, Y2
	VPSHUFB      Y3, Y1, Y1
	VPSHUFB      Y3, Y2, Y2
	VPCMPGTD     Y1, Y0, Y1
	VPCMPGTD     Y2, Y0, Y2
	VPACKSSDW    Y2, Y1, Y1
	VPMOVMSKB    Y1, count
	VZEROUPPER
	POPCNTL      count, count
	SHRL         $1, count                     // each value set two bits

	MISSED(16)
	JNE  twin
	ADDQ count, start
	MOVQ start, ret+32(FP)
	RET

twin:
	JMP ·search24Go(SB)
