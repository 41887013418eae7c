import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { useUnfolded } from "../ui/unfolded";

type Props = { id: number; icon: ReactNode; label: string; gist: string; children: ReactNode };

/** One quiet line that opens to its details. */
export function Fold({ id, icon, label, gist, children }: Props) {
  const [isOpen, toggle] = useUnfolded(`fold-${id}`);
  return (
    <div className="fold">
      <button type="button" className="fold-line" aria-expanded={isOpen} onClick={toggle}>
        {icon}
        <span className="fold-label">{label}</span>
        {gist && <span className="truncate">{gist}</span>}
        <ChevronRight className="chevron" />
      </button>
      {isOpen && <div className="fold-body">{children}</div>}
    </div>
  );
}
