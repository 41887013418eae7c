import type { LucideIcon } from "lucide-react";

type Props = { icon: LucideIcon; label: string; onClick: () => void; className?: string };

export function IconButton({ icon: Icon, label, onClick, className = "" }: Props) {
  return (
    <button type="button" className={`icon-button ${className}`} aria-label={label} title={label} onClick={onClick}>
      <Icon />
    </button>
  );
}
