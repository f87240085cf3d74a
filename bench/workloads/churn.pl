# Hashes, regular expressions, sorting and formatting, for about three seconds.
use strict;
use warnings;

while ((times)[0] < 3) {
    my %counts;
    my $text = join ' ', map { sprintf 'w%x', $_ * 7919 % 5003 } 1 .. 20000;
    $counts{$1}++ while $text =~ /\b(w[0-9a-f]+)\b/g;
    my @words = sort { $counts{$b} <=> $counts{$a} or $a cmp $b } keys %counts;
    $text =~ s/w(\d+)/$1 * 2/ge;
}
