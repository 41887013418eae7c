import { Check, Copy } from "lucide-react";
import { useEffect, useRef, useState } from "react";

/** A value to take away. It takes the focus and is selected, so the keyboard can copy it too. */
export function CopyField({ label, value }: { label: string; value: string }) {
  const input = useRef<HTMLInputElement>(null);
  const [outcome, setOutcome] = useState<"copied" | "refused">();
  useEffect(() => input.current?.focus(), []);

  const copy = async () => {
    try {
      await navigator.clipboard.writeText(value);
      setOutcome("copied");
    } catch {
      // `navigator.clipboard` is missing on plain http.
      input.current?.focus();
      input.current?.select();
      setOutcome(document.execCommand("copy") ? "copied" : "refused");
    }
  };

  return (
    <>
      <div className="spread">
        <input
          ref={input}
          className="input copy-field"
          aria-label={label}
          value={value}
          readOnly
          onFocus={(event) => event.target.select()}
        />
        <button type="button" className="button primary" aria-live="polite" onClick={copy}>
          {outcome === "copied" ? <Check /> : <Copy />} {outcome === "copied" ? "Copied" : "Copy"}
        </button>
      </div>
      {outcome === "refused" && (
        <p className="hint" role="alert">
          The browser would not copy it. It is selected, so copy it from there.
        </p>
      )}
    </>
  );
}
