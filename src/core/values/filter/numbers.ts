import { decimalText } from "../decoders/graph.ts";

// Numbers as text, compared and added without rounding.

const NUMBER = /^([-+]?)(\d{1,400})(?:\.(\d{1,400}))?(?:[eE]([-+]?\d{1,3}))?$/;

/** `digits` divided by ten to the power of `scale`. */
type Decimal = { digits: bigint; scale: number };

export function isNumeric(text: string): boolean {
  return text.charCodeAt(0) <= 57 && NUMBER.test(text);
}

function decimalOf(text: string): Decimal {
  const [, sign, whole = "0", fraction = "", exponent = "0"] = NUMBER.exec(text) ?? [];
  return { digits: BigInt(whole + fraction) * (sign === "-" ? -1n : 1n), scale: fraction.length - Number(exponent) };
}

function add(one: Decimal, other: Decimal, sign = 1n): Decimal {
  const scale = Math.max(one.scale, other.scale);
  const scaled = (each: Decimal): bigint => each.digits * 10n ** BigInt(scale - each.scale);
  return { digits: scaled(one) + sign * scaled(other), scale };
}

/** Negative, zero or positive. Both must be numeric. */
export function compareNumbers(one: string, other: string): number {
  if (one === other) return 0;
  return Number(one) - Number(other) || Number(add(decimalOf(one), decimalOf(other), -1n).digits);
}

export class Sum {
  /** Small integers are added here, which is far cheaper. */
  private whole = 0;
  private rest: Decimal | undefined;

  add(text: string): void {
    const value = Number(text);
    if (text.length < 15 && Number.isInteger(value) && Number.isSafeInteger(this.whole + value)) this.whole += value;
    else this.rest = this.rest ? add(this.rest, decimalOf(text)) : decimalOf(text);
  }

  /** A number, or its digits where a number would round them. */
  total(): number | string {
    if (!this.rest) return this.whole;
    const { digits, scale } = add(this.rest, { digits: BigInt(this.whole), scale: 0 });
    const text = decimalText(digits, scale);
    const value = Number(text);
    return Math.abs(value) <= Number.MAX_SAFE_INTEGER && compareNumbers(String(value), text) === 0 ? value : text;
  }
}
